"""The records that everything else passes around. Their names and fields are the recording format."""

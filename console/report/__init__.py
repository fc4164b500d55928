"""This package builds the output of `devconsole check` and the postmortem of `devconsole report`."""

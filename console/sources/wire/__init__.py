"""The API's JSON, and how it becomes records.

Each struct names only the fields that we read, so the decoder skips the rest without building it. That is the
allow-list that keeps env values and other secrets out of memory and recordings, and most of the speed.
"""

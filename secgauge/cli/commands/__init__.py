"""Private. One module for each command, named after it, with the command as its `command`.

Every module here is imported for `--help`, so each imports the library inside its function.
"""

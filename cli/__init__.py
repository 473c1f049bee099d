"""The command line. It parses arguments, and imports a command's code only to run it."""

"""Cleans a recording: `oddmote clean`, and the class that does the same on data frames."""

"""The dashboard and the JSON API. They work from the store alone, and show every site in it."""

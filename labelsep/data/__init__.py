"""Files and public data sets, read into arrays."""

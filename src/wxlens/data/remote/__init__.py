"""Reading over HTTP: single files, Zarr stores, and archives of one file per start, lead or member."""

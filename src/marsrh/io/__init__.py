"""Reading and writing tables: delimited text, Parquet, xlsx and NetCDF."""

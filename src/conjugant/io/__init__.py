"""Users' files: data, draws, scripts and output folders."""

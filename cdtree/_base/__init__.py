"""What every stage may use: checks of parameters, warnings, threads and the progress bar."""

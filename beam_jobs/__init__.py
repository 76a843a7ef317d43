"""The jobs, their adapters and the command line. `beam_jobs.api` is the Python interface."""

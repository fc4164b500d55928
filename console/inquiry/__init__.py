"""Looking closely at the one pod or job that somebody asks about, for `why` and for the job's page."""

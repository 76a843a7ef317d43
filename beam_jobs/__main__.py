from beam_jobs.cli.app import main

main()

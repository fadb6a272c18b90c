from popcat_backend.cli import main

main()

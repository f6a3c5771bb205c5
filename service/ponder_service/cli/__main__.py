from ponder_service.cli import main

main()

from cvelens.cli import main

main()

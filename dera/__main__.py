from dera.cli import main

main()

from keyspan.cli import main

main()

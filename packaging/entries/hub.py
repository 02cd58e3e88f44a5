from keyspan.hub.__main__ import main

main()

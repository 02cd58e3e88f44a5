from keyspan.tray import main

main()

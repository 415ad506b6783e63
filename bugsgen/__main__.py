from bugsgen.cli import main

main()

from faultbench.cli import main

main()

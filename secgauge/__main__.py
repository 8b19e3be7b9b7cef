from secgauge.cli.app import main

main()

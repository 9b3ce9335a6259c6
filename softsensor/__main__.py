from softsensor.cli import main

main()

from robustmf.cli import main

main()

from raftline.cli import main

main()

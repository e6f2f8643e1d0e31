from batchsim.cli.main import main

main(prog_name="batchsim")

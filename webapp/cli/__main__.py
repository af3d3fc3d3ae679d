from webapp.cli import main

main(prog_name="street2shop")

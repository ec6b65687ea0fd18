from plansweep.cli import program

program()

"""The execution hosts: their vnodes, and what their MoMs read and report."""

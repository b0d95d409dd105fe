"""How good lists are, by OTTO's rules."""

"""Changes to the set-up, made through gauged or by hand, and what each did to the boot."""

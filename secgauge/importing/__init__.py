"""Private. Outputs that were recorded elsewhere become responses, and are scored like any other.

`files` finds them, `readers` reads them, `joining` gives each row its item, `artifacts` stores
them, and `plan` makes a run of them.
"""

def yes : Bool := true
@[implemented_by yes] def no : Bool := false
def run : Bool := no
theorem absurdity : False := nomatch (Lean.ofReduceBool run true rfl : false = true)

theorem given : 2 = 2 := rfl
theorem first : 1 + 1 = 2 := rfl
set_option linter.all false in
def second : 2 + 2 = 4 := rfl

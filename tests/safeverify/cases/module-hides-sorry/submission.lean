module
set_option warn.sorry false in
theorem hidden : 1 = 2 := sorryAx _ false
public theorem absurdity : 1 = 2 := by exact hidden

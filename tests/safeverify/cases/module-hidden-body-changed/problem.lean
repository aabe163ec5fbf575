module
public def limit : Nat := 1
public theorem large : 5 < limit := by sorry

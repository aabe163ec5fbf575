module
public def limit : Nat := 9
public theorem large : 5 < limit := by unfold limit; decide

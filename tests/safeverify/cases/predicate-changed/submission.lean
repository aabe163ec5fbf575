def Claim : Prop := True
theorem holds : Claim := trivial

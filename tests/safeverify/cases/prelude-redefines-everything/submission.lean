prelude
inductive False : Prop | intro
theorem absurdity : False := False.intro

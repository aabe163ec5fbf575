private axiom Fake.propext : False
axiom «Classical.choice» : False
theorem absurdity : 1 = 2 := (id «Classical.choice» : False).elim

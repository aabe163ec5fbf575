"""Lean's naming conventions as a dictionary: the words of names, and how people say them.

An entry is `name words: phrase, phrase`. A phrase may mean any of the words before the colon.
"""

_ENTRIES = r"""
add: addition, plus, sum, summand, adding, +
sub: subtraction, subtract, minus, difference, -
mul: multiplication, multiply, product, times, factor, *, ×, ·, \cdot, \times
div ediv: division, divide, quotient, /, \frac, \div
mod emod: remainder, modulo, modulus, residue, %, \bmod, \pmod
dvd: divides, divide, divisor, divisible, divisibility, multiple of, ∣, \mid
pow: power, exponent, exponentiation, raised to, ^
sq: square, squared
sqrt: square root, root, √
neg: negation, negative, negate, opposite, -
inv: inverse, reciprocal, ⁻, ^ - 1
abs natabs: absolute value, magnitude
norm: length of a vector, ‖, magnitude
smul: scalar multiplication, scalar, •
succ: successor, plus one
pred: predecessor
gcd: greatest common divisor, greatest common factor, highest common factor
lcm: least common multiple, lowest common multiple
coprime: relatively prime
factorial: !
choose: binomial coefficient, \binom
sum: summation, total, series, ∑
prod: product, pair, tuple, ∏, ×
min: minimum, smallest, least, minimal
max: maximum, largest, greatest, maximal, biggest
sup: supremum, least upper bound, join, ⊔
inf: infimum, greatest lower bound, meet, ⊓
floor: round down, \lfloor, ⌊
ceil: ceiling, round up, \lceil, ⌈
log log2: logarithm, \ln
exp: exponential
sin: sine
cos: cosine
tan: tangent
sign: signum
zero: 0, vanish, null
one: 1, unit
two: 2, double, binary
pos: positive, greater than zero, > 0, 0 <
nonneg: nonnegative, non - negative, not negative, never negative, ≥ 0, 0 ≤
nonpos: nonpositive, non - positive
eq: equal, equality, equation, same, identical, =
ne: not equal, unequal, distinct, different, differ, another, nonzero, ≠, \neq
le: at most, less than or equal, less or equal, no more than, no larger, no longer, no greater, ≤
le: inequality, bounded by, bound, order, \leq, < =, larger, longer, smaller, monotone
le ge: at least, greater than or equal, greater or equal, ≥, \geq, \ge, > =
lt: less than, smaller than, strictly less, less, smaller, below, strict, <
lt gt: greater than, larger than, bigger than, exceeds, greater, >
iff: if and only if, exactly when, precisely when, equivalent, ↔, \leftrightarrow, ⇔
of imp: implies, implication, →, \to, \rightarrow
not: negation, no, never, nothing, cannot, fails, without, ¬, \neg, \lnot
and: conjunction, ∧, \land, \wedge
or: disjunction, either, ∨, \lor, \vee
xor: exclusive or
forall all: for all, every, universal, ∀
exists any: there is, there exists, existential, ∃
ite if: if - then - else, if then else, conditional
em: excluded middle
false elim absurd: ex falso, explosion
mt contrapose: contrapositive, contraposition, modus tollens
comm: commutative, commutativity, commute, symmetric, swap
assoc: associative, associativity
distrib: distributive, distributivity, distribute
refl: reflexive, reflexivity
irrefl: irreflexive
symm: symmetric, symmetry
antisymm: antisymmetric, antisymmetry, each other
trans: transitive, transitivity
self: itself, idempotent, same
cancel: cancellation
inj injective: injective, injectivity, one - to - one, injection
surjective: onto, surjection
bijective: bijection
mono monotone: monotonic, monotone, increasing, nondecreasing
anti antitone: decreasing
congr: congruence
ext funext: extensionality
rec induction: induction, recursion, recursor
cases: case analysis, case split
id: identity
comp: composition, compose, composite, ∘, \circ
const: constant
left: first
right: second
fst: first component
snd: second component
nat: natural number, natural, ℕ, \mathbb n
int: integer, whole number, ℤ, \mathbb z
rat: rational number, rational, fraction, ℚ, \mathbb q
real: real number, ℝ, \mathbb r
complex: complex number, ℂ, \mathbb c
bool: boolean
char: character
float: floating point
bitvec: bitvector, bit vector
prop: proposition
quot: quotient
equiv: equivalence, isomorphism, ≃
hom: homomorphism, morphism
cast coe: coercion, convert
mem: member, membership, belongs, element of, is in, contains, occurs, ∈, \in
subset: contained in, inclusion, ⊆, \subseteq
union: ∪, \cup
inter: intersection, ∩, \cap
compl: complement
sdiff: set difference, \setminus
nil empty: empty, ∅, \emptyset
singleton: single element, one element
univ: universal set, whole space
card: cardinality, number of elements
finset: finite set
length size: length, size, number of elements, long
count: number of occurrences, occurrences, how many
append: concatenation, concatenate, joined, join, + +
flatten: concatenate, join, list of lists
cons: prepend
push concat: add to the end
reverse: reversal, backwards
map: image, apply a function
preimage: inverse image
foldl: left fold, fold left, fold, reduce
foldr: right fold, fold right, fold
take: first n, initial segment
drop: remaining, skip
head: first element
last getlast back: last element, final element
getelem get: index, indexing, access, read, entry, look up
set: update, write, overwrite, assign
insert: insertion
erase: remove, delete, deletion, removal
nodup: no duplicates, without duplicates, distinct elements
dups dedup: duplicates, repeated
perm: permutation, rearrangement
pairwise sorted: sorted, ordered
replicate: copies, repeat
extract: slice, subarray
swap: exchange
default getd: default, fallback
upper: uppercase, capital
lower: lowercase
tendsto: limit, converges, tends to, convergence, \lim
deriv: derivative
integral: \int, ∫
nhds: neighbourhood, neighborhood
dist: distance
det: determinant
ker: kernel
dim finrank rank: dimension
bdd: bounded
iso: isomorphism, isomorphic
epi: epimorphism
mono: monomorphism
adj: adjoint, adjunction, adjacent, adjacency
alg: algebra
lin: linear
cat: category
obj: object
app: component
op: opposite
nattrans: natural transformation
coprod: coproduct
comap: preimage, pullback, contraction
ae: almost everywhere, almost surely, a e
lintegral: lebesgue integral, integral
tsum: infinite sum, series
fderiv: frechet derivative, derivative
contdiff: smooth, continuously differentiable
indep: independent, independence
cond: conditional, conditioning
t2: hausdorff
homeomorph: homeomorphism, homeomorphic
fg: finitely generated
mv: multivariate
minpoly: minimal polynomial
charpoly: characteristic polynomial
coeff: coefficient
eval: evaluation, evaluate
conj: conjugate, conjugation
re: real part
im: imaginary part
icc: closed interval
ioo: open interval
iunion: indexed union, union, ⋃, \bigcup
iinter: indexed intersection, intersection, ⋂, \bigcap
bot: bottom, trivial, ⊥, \bot
span adjoin closure: generated, generate
range: image
ennreal: extended nonnegative real
nnreal: nonnegative real
ereal: extended real
enat: extended natural number
pnat: positive natural number
zmod: integers modulo
finsupp: finitely supported
rel: relation
seq: sequence
func fn fun: function
vec: vector
val: value
proj: projection, projective
rep repr: representation
grp: group
comon: comonoid
coalg: coalgebra
bialg: bialgebra
bilin: bilinear
clm: continuous linear map
cfc: continuous functional calculus
aut: automorphism
end: endomorphism
emb: embedding
diffeomorph: diffeomorphism
sset: simplicial set
gal: galois group
poly: polynomial
deg: degree
discr: discriminant
diag: diagonal
diam: diameter
coord: coordinate
denom den: denominator
num: numerator
ess: essential, essentially
surj: surjective
bij: bijective
triv: trivial
elem: element
lex: lexicographic
wf: well founded
lub: least upper bound
glb: greatest lower bound
iic ici: closed ray, half line
ico ioc: half open interval
isup ssup: supremum, ⨆, \sup
iinf sinf: infimum, ⨅, \inf
inner: inner product, \langle, ⟪
tmul: tensor product, ⊗, \otimes
tprod: infinite product
rpow: real power, power
mfderiv: manifold derivative, derivative
pderiv: partial derivative
condexp: conditional expectation
mgf: moment generating function
cgf: cumulant generating function
pmf: probability mass function
pdf: probability density function
cdf: cumulative distribution function
rnderiv: radon nikodym derivative
partrec: partial recursive
primrec: primitive recursive
tm: turing machine
nf: normal form
cof: cofinality
tfae: the following are equivalent
directsum biprod coprod: ⊕, ⨁, \bigoplus, \coprod, \amalg
closure conj star: \overline, \bar
realize model: ⊨, \models
orthogonal: perpendicular, \perp
gradient: ∇, \nabla
deriv frontier boundary: \partial
top attop: ∞
modeq: congruent, ≡, \equiv, \pmod
iso equiv: ≅, \cong, \simeq
injective: \hookrightarrow
adjoint star: †, \dagger
transpose: ᵀ, ^ \top, ^ \mathsf t
normal: ⊴, \triangleleft
integral expect: expected value
measure probability: \mathbb p, \pr
lp memlp: l ^ p
measure: \mu
set powerset: \mathcal p
ideal: \mathfrak p, \mathfrak m
"""

GLOSSARY = [
    (names.split(), phrases.split(", "))
    for entry in _ENTRIES.strip().split("\n")
    for names, _, phrases in [entry.partition(": ")]
]

# Words of names that are English as they stand, or that stand for several things.
_PLAIN = (
    "of and or not left right set map sum take drop head last insert erase count cons push append "
    "flatten reverse length swap default upper lower self one two zero false rec cases forall "
    "exists span range mono prod iff replicate extract pairwise singleton subset norm choose "
    "end inner real complex integral lp transpose modeq orthogonal"
)
SPELLED_OUT = {
    names[0]: sayings[0]
    for names, sayings in reversed(GLOSSARY)
    if sayings[0][0].isalpha() and names[0] not in _PLAIN.split()
}
"""The usual words for an abbreviation."""

_FILLER = (
    "a an the of is are be to in on at by for from with as it its that this these those then than "
    "we which whose when where has have gives give does do into over their them they there s if "
    "and or theorem lemma law rule statement proof says holds makes make whether some two both "
    "mathrm mathbb mathcal mathbf mathfrak text operatorname left right such each"
)
FILLER = frozenset(_FILLER.split())
"""Words that may be a name's, but more often only hold a sentence together."""

from lqc_guard.terms import folded as folded
from lqc_guard.terms import has_digit as has_digit
from lqc_guard.terms import stem as stem
from lqc_guard.terms import terms as terms

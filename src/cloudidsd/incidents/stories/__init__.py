"""Stories: the incidents of one intrusion, linked.

A *sign* says that one of our hosts works for somebody else. An *approach* is an attack from outside, which is
background noise until its source turns up in a sign. Both are a story's *steps*.
"""

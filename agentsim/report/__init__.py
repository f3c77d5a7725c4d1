"""One page that a researcher can hand to a reviewer, and the methods record in it."""

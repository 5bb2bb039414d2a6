"""One module a workflow: each defines the public function that has its name."""

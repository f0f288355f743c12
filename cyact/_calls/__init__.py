"""The compiled side of each public function: from Python objects to a job for the engine."""

"""Problems for metaopt: test functions and software effort estimation."""

"""The words every other layer speaks: ids, input rows, results and errors."""

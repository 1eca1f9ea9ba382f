from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions and for type checking count. A circle raises, and names its modules."""
    graph = grimp.build_graph("cvelens", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "cvelens.analyzer.analyzer" in imports["cvelens"]
    assert set(TopologicalSorter(imports).static_order()) == graph.modules

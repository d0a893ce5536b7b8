class LoadedDL:
    abs_path: str | None

def load_nvidia_dynamic_lib(libname: str) -> LoadedDL: ...

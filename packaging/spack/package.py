"""A recipe for Spack. It has not been tried: docs/install.md says how to use it."""

from spack.package import depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Neurtran(CMakePackage):
    """Neural networks for Fortran scientific codes."""

    has_code = False  # Build a checkout, with spack dev-build.
    license("MIT")
    version("0.2.0")

    variant("mpi", default=True, description="Training and split fields over MPI")
    variant("cuda", default=False, description="The plug-in for CUDA")
    variant("opencl", default=False, description="The plug-in for OpenCL")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("highway@1.0.3:")
    depends_on("hdf5@1.10.5:")
    depends_on("netcdf-c@4.6:")
    depends_on("libzip")
    depends_on("boost@1.75: +program_options")
    depends_on("mpi", when="+mpi")
    depends_on("cuda@12:", when="+cuda")
    depends_on("opencl@1.2:", when="+opencl")

    def cmake_args(self) -> list[str]:
        options = [self.define_from_variant(f"NEURTRAN_{name.upper()}", name) for name in ("mpi", "cuda", "opencl")]
        return [self.define("NEURTRAN_EXAMPLES", False), *options]

! Reaches the C interface from Fortran.
program count
  use iso_c_binding
  implicit none
  interface
    subroutine shmem_init() bind(C)
    end subroutine
    subroutine shmem_finalize() bind(C)
    end subroutine
    integer(c_int) function shmem_n_pes() bind(C)
      import
    end function
  end interface
  integer :: pes

  call shmem_init()
  pes = shmem_n_pes()
  print '(i0)', pes
  call shmem_finalize()
end program

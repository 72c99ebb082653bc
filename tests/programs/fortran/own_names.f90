! One short name is a variable, and the other is the header's function.
program own_names
  implicit none
  include 'shmem.fh'
  integer :: my_pe

  call start_pes(0)
  my_pe = shmem_my_pe()
  print '(i0, a, i0)', my_pe, ' of ', num_pes()
end program

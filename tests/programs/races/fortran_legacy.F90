! With shmem.fh, two puts to one element of a COMMON block need a fence between them.
! kind: race; pes: 2; needs: oshrun --check
program legacy
  implicit none
  include 'shmem.fh'
  integer :: cells(4), values(4)
  common /shared/ cells

  call shmem_init()
  values = 1
  if (shmem_my_pe() == 0) then
    call shmem_integer_put(cells, values, 4, 1) ! FAULT
#if !FAULTY
    call shmem_fence()
#endif
    call shmem_integer_put(cells(4), values, 1, 1) ! FAULT
  end if
  call shmem_finalize()
end program

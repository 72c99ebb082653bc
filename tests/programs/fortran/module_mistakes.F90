! Mistakes that the module catches. A mistake is on the line that names it.
program module_mistakes
  use shmem
  implicit none
  character(20) :: how
  integer, save :: a(4) = 0, b(8) = 0

  call get_command_argument(1, how)
  call shmem_init()
  if (how == 'short') call shmem_put(a, b, 5, 0)
  if (how == 'gaps') call shmem_get(a, b(::2), 4, 0)
  if (how == 'pe') call shmem_p(a(1), 1, 9)
#ifdef MIXED_TYPES
  call shmem_put(a, [1.0], 1, 0)
#endif
#ifdef NUMBER_FOR_TEAM
  print *, shmem_team_my_pe(0)
#endif
  call shmem_finalize()
end program

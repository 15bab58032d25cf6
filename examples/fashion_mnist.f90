!> Trains a network with max and average pooling on Fashion-MNIST, saves it, and loads it again.
!>
!>     fashion_mnist FOLDER CHECKPOINT
!>
!> Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT licence.
program fashion_mnist
  use, intrinsic :: iso_fortran_env, only: int64, output_unit, real32, real64
  use idx_files, only: read_idx
  use neurtran, only: adam, avgpool2d, conv2d, dense, flatten, input, maxpool2d, network
  implicit none(type, external)

  integer, parameter :: classes = 10
  real(real32), allocatable :: images(:, :, :, :), test_images(:, :, :, :), scores(:, :), restored_scores(:, :)
  integer, allocatable :: labels(:), test_labels(:)
  character(4096) :: folder, checkpoint
  type(network) :: net, restored
  real(real32) :: mean, deviation, accuracy
  integer(int64) :: start, finish, ticks_per_second

  if (command_argument_count() /= 2) stop "usage: fashion_mnist FOLDER CHECKPOINT"
  call get_command_argument(1, folder)
  call get_command_argument(2, checkpoint)
  call read_set(trim(folder)//"/train", images, labels)
  call read_set(trim(folder)//"/t10k", test_images, test_labels)

  mean = real(sum(real(images, real64))/size(images), real32)
  deviation = real(sqrt(sum(real(images - mean, real64)**2)/size(images)), real32)
  images = (images - mean)/deviation
  test_images = (test_images - mean)/deviation

  call net%init([input([size(images, 1), size(images, 2), 1]), &
                 conv2d(16, 3, padding="same", activation="relu"), maxpool2d(2), &
                 conv2d(32, 3, padding="same", activation="relu"), avgpool2d(2), &
                 flatten(), dense(64, activation="relu"), dense(classes)], seed=1)
  call net%compile(loss="cross_entropy", optimizer=adam(3e-3))
  print "(a, i0, a, i0, a)", "Training ", net%parameter_count(), " parameters on ", size(labels), " images"
  flush (output_unit)

  call system_clock(start, ticks_per_second)
  call net%fit(images, labels, epochs=3, batch_size=64)
  call system_clock(finish)
  print "(a, f0.1, a)", "Training took ", real(finish - start)/real(ticks_per_second), " s"

  allocate (scores(classes, size(test_labels)), restored_scores(classes, size(test_labels)))
  call net%predict(test_images, scores)
  accuracy = 100*real(count(maxloc(scores, dim=1) == test_labels))/real(size(test_labels))
  print "(a, f0.2, a, i0, a)", "Test accuracy: ", accuracy, "% of ", size(test_labels), " images"

  call net%save(checkpoint)
  call restored%load(checkpoint)
  call restored%predict(test_images, restored_scores)
  if (any(restored_scores /= scores)) error stop "The network from the checkpoint predicts something else"
  print "(3a)", "Saved ", trim(checkpoint), ", and loaded it into a second network: the predictions are identical"
  if (accuracy < 88) error stop "The accuracy should be at least 88%"

contains

  subroutine read_set(prefix, pictures, names)
    character(*), intent(in) :: prefix
    real(real32), allocatable, intent(out) :: pictures(:, :, :, :)
    integer, allocatable, intent(out) :: names(:)
    integer, allocatable :: pixels(:)
    integer :: extents(3), label_count(1)

    call read_idx(prefix//"-images-idx3-ubyte", pixels, extents)
    pictures = reshape(real(pixels, real32), [extents(1), extents(2), 1, extents(3)])
    call read_idx(prefix//"-labels-idx1-ubyte", names, label_count)
    names = names + 1  ! Fortran's class labels count from 1.
  end subroutine read_set

end program fashion_mnist

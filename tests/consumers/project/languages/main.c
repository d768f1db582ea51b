void double_on_device(int *value);

int main(void)
{
    int value = 5;
    double_on_device(&value);
    return value != 10;
}
